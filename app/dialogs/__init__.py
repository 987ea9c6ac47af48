"""The dialogs that open projects, and that import and export labels."""
