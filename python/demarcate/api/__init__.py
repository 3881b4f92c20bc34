"""The functions of `import demarcate`, and results that can plot and save themselves."""
