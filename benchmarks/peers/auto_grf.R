# grf's default causal forest, given the true propensity.
# For each line of input, a folder with trial.csv and test.csv, it prints the effects as a line of JSON.
invisible(loadNamespace("grf"))
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  trial <- read.csv(file.path(folder, "trial.csv"))
  test <- as.matrix(read.csv(file.path(folder, "test.csv")))
  markers <- as.matrix(trial[colnames(test)])
  start <- proc.time()
  forest <- grf::causal_forest(markers, trial$D, trial$T, W.hat = 0.5, num.threads = 1, seed = 1)
  seconds <- (proc.time() - start)[["user.self"]]
  effect <- predict(forest, test, num.threads = 1)$predictions
  cat(jsonlite::toJSON(list(effect = effect, seconds = seconds), digits = 8, auto_unbox = TRUE), "\n")
  flush(stdout())
}
