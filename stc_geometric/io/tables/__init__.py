"""The one route for home-made files: a table, JSON records or an array become rows of poses, and those clips."""
