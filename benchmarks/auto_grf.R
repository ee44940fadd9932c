# grf's default causal forest on FOLDER/trial.csv, given the true propensity. Prints its effects on FOLDER/test.csv.
folder <- commandArgs(trailingOnly = TRUE)[1]
trial <- read.csv(file.path(folder, "trial.csv"))
test <- as.matrix(read.csv(file.path(folder, "test.csv")))
invisible(loadNamespace("grf"))
seconds <- system.time(
  forest <- grf::causal_forest(as.matrix(trial[colnames(test)]), trial$D, trial$T, W.hat = 0.5, num.threads = 1, seed = 1)
)[["user.self"]]
effect <- predict(forest, test, num.threads = 1)$predictions
cat(jsonlite::toJSON(list(effect = effect, seconds = seconds), digits = 8, auto_unbox = TRUE), "\n")
