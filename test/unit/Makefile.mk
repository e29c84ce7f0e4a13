# The tests that run whole teams, with threads as ranks.
