"""`python -m affinet`."""

from affinet.cli import main

if __name__ == "__main__":
    main()
