"""The scheduling rules: one rule, one file, under kube-scheduler's name for it. `registry` lists them."""
