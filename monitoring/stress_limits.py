"""The rounds and draws of a stress test. The command reads these before it imports any library."""

ROUNDS, MOST_ROUNDS = 3, 10
USUAL_DRAWS, FEWEST_DRAWS, MOST_DRAWS = 20, 2, 200
# Each draw may rescore the whole book in each round, so by default draws times borrowers stay below this.
BORROWER_DRAWS = 50_000
