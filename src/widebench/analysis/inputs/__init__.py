"""Reading results, ours and those of other benchmarks, and choosing the part of them to analyse."""
