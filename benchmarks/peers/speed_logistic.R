# The loop that a user would write in R. Prints its processor seconds, and the mean benefit as a check.
folder <- commandArgs(trailingOnly = TRUE)[1]
warm <- commandArgs(trailingOnly = TRUE)[2] == "True"
trial <- read.csv(file.path(folder, "trial.csv"))
y <- cbind(1, as.matrix(trial[grep("^Y", names(trial))]))
design <- cbind(y, y * trial$T)
main <- seq_len(ncol(y))

boost <- function() {
  weight <- rep(1, nrow(y))
  beta <- NULL
  total <- 0
  for (round in 0:500) {
    beta <- glm.fit(design, trial$D, weights = weight, start = if (warm) beta, family = quasibinomial())$coefficients
    benefit <- plogis(y %*% beta[main]) - plogis(y %*% (beta[main] + beta[-main]))
    if (round > 0) total <- total + benefit / 500
    weight <- pmin(abs(c(benefit))^(-1 / 3), 500)
    weight <- weight / mean(weight)
  }
  mean(total)
}

benefit <- boost()
seconds <- median(replicate(3, sum(system.time(boost())[1:2])))
cat(sprintf('{"seconds": %f, "benefit": %f}\n', seconds, benefit))
