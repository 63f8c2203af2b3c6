"""The built-in checks. docs/how-it-works.md says how to add one."""
