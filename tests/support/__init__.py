"""What the Python tests share: the binding to the installed library, and helpers."""
