"""`python -m jaxreg`."""

from jaxreg.cli.main import main

if __name__ == "__main__":
    main()
