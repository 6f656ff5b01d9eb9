"""CI systems. Each module gives `find(project)`, its pipeline files, and `walk(walk, path)`."""
