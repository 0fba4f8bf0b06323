"""One typed definition per option. The command line, TOML files and the library all read these."""
