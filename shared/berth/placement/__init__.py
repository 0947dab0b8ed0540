"""The placement core: who is where (the Ledger), trying a change (a Trial), and ranking nodes (an Attempt)."""
