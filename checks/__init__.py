"""The built-in checks. docs/reference/writing-a-check.md says how to add one."""
