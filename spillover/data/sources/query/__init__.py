"""A DuckDB query over the lender's files.

DuckDB guesses a text file's types from a sample, and a wrong guess is silent: `007` becomes 7, `1.200` becomes 1.2 and
`03/04/2021` takes either order. So Spillover reads the files itself, and gives DuckDB typed copies in their place.
"""
