"""What shows only as loans age: early defaults, then the back-tests of mature cohorts."""
