"""The window's side of `core.assist`. Its modules import that inside functions, to keep the window's start quick."""
