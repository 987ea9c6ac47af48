"""The main window, with its menus and bars. It puts all the other parts together."""
