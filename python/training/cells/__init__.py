"""Train the cell models on public sets and on simulation."""
