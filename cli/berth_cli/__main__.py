from berth_cli.main import berth

berth()
