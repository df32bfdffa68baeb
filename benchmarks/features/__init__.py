"""One table: every public feature, through each interface, at three sizes, beside its peers."""
