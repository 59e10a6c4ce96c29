"""The project file: its schema, its migrations, all SQL, and the stored form of every value."""
