"""Pictures of results. Importing anything here imports Matplotlib."""
