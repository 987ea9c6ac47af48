"""The engines. They know arrays, and nothing of projects or files."""
