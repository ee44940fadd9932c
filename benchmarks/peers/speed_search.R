# Run by speed/search.py. Each file in the folder has the markers, then each patient's gain from treatment.
# Prints genoud's processor time and coefficients for each, as JSON.
suppressMessages(library(rgenoud))

search <- function(path) {
  problem <- as.matrix(read.csv(path))
  design <- cbind(1, problem[, -ncol(problem)])
  gain <- problem[, ncol(problem)] / nrow(problem)
  # The criterion less its constant: one matrix product and one sum.
  criterion <- function(eta) sum(gain * (design %*% eta > 0))
  used <- system.time(
    found <- suppressWarnings(genoud(
      criterion, nvars = ncol(design), max = TRUE, pop.size = 1000, print.level = 0,
      # A step function has no gradient to polish with or to check.
      BFGS = FALSE, gradient.check = FALSE, P9 = 0, unif.seed = 1, int.seed = 1
    ))
  )
  list(seconds = used[["user.self"]] + used[["sys.self"]], coefficients = found$par)
}

paths <- list.files(commandArgs(TRUE)[1], full.names = TRUE)
names(paths) <- tools::file_path_sans_ext(basename(paths))
cat(jsonlite::toJSON(lapply(paths, search), auto_unbox = TRUE, digits = NA))
