# Run by survival.py, with the target and the horizon as arguments. The folder holds trial.csv and patients.csv.
# Prints the processor time of the fit and each new patient's estimated benefit, as JSON.
suppressMessages(library(grf))

arguments <- commandArgs(TRUE)
trial <- read.csv(file.path(arguments[1], "trial.csv"))
patients <- as.matrix(read.csv(file.path(arguments[1], "patients.csv")))
used <- system.time(
  # grf's defaults, but told the true chance of treatment, which spares it a forest and its error.
  forest <- causal_survival_forest(
    as.matrix(trial[colnames(patients)]), trial$time, trial$arm, trial$died, W.hat = 0.5,
    target = arguments[2], horizon = as.numeric(arguments[3]), num.threads = 1, seed = 1
  )
)
benefit <- predict(forest, patients, num.threads = 1)$predictions
cat(jsonlite::toJSON(list(seconds = used[["user.self"]] + used[["sys.self"]], benefit = benefit), auto_unbox = TRUE, digits = 6))
