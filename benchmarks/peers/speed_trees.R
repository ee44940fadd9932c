# The loops that a user would write in R. Called by speed/trees.py; prints seconds as JSON.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
trial <- read.csv(file.path(arguments[1], "trial.csv"))
task <- arguments[2]
rounds <- as.integer(arguments[3])
markers <- as.matrix(trial[startsWith(names(trial), "Y")])
# Cross-validation and surrogate splits would not change these trees, so R is not charged for them.
lean <- function(cp) rpart.control(cp = cp, xval = 0, maxcompete = 0, maxsurrogate = 0)

boost_trees <- function(cp) {
  predictors <- function(arm) data.frame(unname(cbind(arm, arm * markers, (1 - arm) * markers)))
  observed <- cbind(predictors(trial$T), D = trial$D)
  untreated <- predictors(0)
  treated <- predictors(1)
  weight <- rep(1, nrow(trial))
  for (round in 0:rounds) {
    tree <- rpart(D ~ ., observed, weights = weight, method = "class", control = lean(cp))
    benefit <- predict(tree, untreated)[, 2] - predict(tree, treated)[, 2]
    weight <- pmin(abs(benefit)^(-1 / 3), 500)
    weight <- weight / mean(weight)
  }
}

boost_each_arm <- function() {
  for (arm in 0:1) {
    ada(data.frame(markers[trial$T == arm, ]), trial$D[trial$T == arm], iter = rounds, control = lean(0.01))
  }
}

if (task == "ada") suppressMessages(library(ada))
set.seed(0)
taken <- system.time(if (task == "ada") boost_each_arm() else boost_trees(as.numeric(arguments[4])))
cat(sprintf('{"processor": %f, "elapsed": %f}\n', taken[["user.self"]] + taken[["sys.self"]], taken[["elapsed"]]))
