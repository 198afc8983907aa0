"""The live graph of users and items, which every model shares. It is a pure function of the log."""
