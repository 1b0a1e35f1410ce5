"""The public functions: they check and arrange what users give, and leave the work to the layers below."""
