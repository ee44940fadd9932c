# grf's default causal forest, with its out-of-bag variances and its average effect: the whole analysis.
# For each line of input, a folder as benchmarks/auto/peers.py writes it, it prints the effects as a line of JSON.
invisible(loadNamespace("grf"))
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  trial <- read.csv(file.path(folder, "trial.csv"))
  test <- as.matrix(read.csv(file.path(folder, "test.csv")))
  markers <- as.matrix(trial[colnames(test)])
  start <- proc.time()
  forest <- grf::causal_forest(markers, trial$D, trial$T, W.hat = trial$P, num.threads = 1, seed = 1)
  predict(forest, estimate.variance = TRUE, num.threads = 1)
  suppressWarnings(grf::average_treatment_effect(forest))
  seconds <- (proc.time() - start)[["user.self"]]
  effect <- predict(forest, test, num.threads = 1)$predictions
  cat(jsonlite::toJSON(list(effect = effect, seconds = seconds), digits = 8, auto_unbox = TRUE), "\n")
  flush(stdout())
}
