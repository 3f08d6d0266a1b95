"""What goes into a paper: sentences, tables in LaTeX, the preregistration and the R script."""
