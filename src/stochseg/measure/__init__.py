"""What can be measured in draws, and how measurements are compared."""
