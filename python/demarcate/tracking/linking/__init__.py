"""Link each frame's cells to those before them, and find the divisions.

Two networks score every possible link and division. Belief propagation turns the scores into
probabilities, from which the movie's own motion and steadiness are measured for the next round.
"""
