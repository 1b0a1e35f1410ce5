"""The one energy that optimisers and samplers share: its geometry, its local form, and its whole."""
