"""Running a fitted classifier, without torch."""
