# Simulates study.csv, and prints the values that the tests hold as literals.
# Run in this folder, with R 4 and the irr package: Rscript reference.R
set.seed(7)
n <- 117
z <- rnorm(n)
d <- data.frame(
  participant_id = seq_len(n),
  attenuation = round(0.84 + 0.13 * z, 2),
  backscatter = round(100.7 + 8 * (0.55 * z + 0.83 * rnorm(n)), 1),
  bmi = round(rnorm(n, 30, 4), 1),
  skin_to_liver_cm = round(rnorm(n, 2.2, 0.45), 1),
  age = round(rnorm(n, 54, 11)),
  sex = sample(c("female", "male"), n, replace = TRUE),
  stiffness = round(rlnorm(n, log(6.5), 0.45), 1),
  set = rep(c("train", "test"), c(60, 57))
)
fat <- with(d, 15 * exp(2.8 * (attenuation - 0.84) + 0.012 * (backscatter - 100)) - 1)
d$pdff_percent <- round(pmax(fat + rnorm(n, 0, 5.5), 0.8), 1)
usff <- with(d, round(-44.3 + 41.9 * attenuation + 0.23 * backscatter + rnorm(n), 1))
d$usff_percent <- ifelse(d$set == "test", pmax(usff, 1), NA)
d$liverfat_simulated <- 1
write.csv(d, "study.csv", row.names = FALSE, quote = FALSE, na = "")

d <- transform(d, pdff = pdff_percent, AC = attenuation, BSC = backscatter, BMI = bmi,
               SLD = skin_to_liver_cm)
train <- d[d$set == "train", ]
test <- d[d$set == "test", ]
show <- function(name, ...) {
  cat(sprintf('"%s": [%s],\n', name, paste(sprintf("%.7g", c(...)), collapse = ", ")))
}

cat("# Log-likelihood, then coefficients\n")
fits <- list()
for (inputs in list("AC", "BSC", c("AC", "BSC"), c("AC", "BSC", "BMI"), c("AC", "BSC", "SLD"))) {
  name <- sub("BSC", "BSC-D", paste(inputs, collapse = " + "))
  rates <- paste0("r", inputs)
  form <- sprintf("pdff ~ b1 * exp(%s) + c", paste(rates, "*", inputs, collapse = " + "))
  start <- as.list(c(b1 = 1, setNames(c(AC = 2.5, BSC = 0.02, BMI = 0, SLD = 0)[inputs], rates), c = 0))
  # Partially linear least squares finds the starting values, and Gauss-Newton finishes.
  rough <- coef(nls(sprintf("pdff ~ cbind(exp(%s), 1)", paste(rates, "*", inputs, collapse = " + ")),
                    train, start[rates], algorithm = "plinear"))
  start[c(rates, "b1", "c")] <- rough
  fits[[paste("Linear", name)]] <- lm(reformulate(inputs, "pdff"), train)
  fits[[paste("Exponential", name)]] <- nls(form, train, start, nls.control(tol = 1e-7))
}
for (name in names(fits)) show(name, logLik(fits[[name]]), coef(fits[[name]]))

cat("# Likelihood ratio and p\n")
for (pair in list(c("Linear AC + BSC-D", "Linear BSC-D"), c("Exponential AC", "Linear AC"))) {
  ratio <- 2 * (logLik(fits[[pair[1]]]) - logLik(fits[[pair[2]]]))
  show(paste(pair, collapse = " / "), ratio, pchisq(ratio, 1, lower.tail = FALSE))
}

cat("# The grid: thresholds, and training RMSE there\n")
fitted_fat <- function(name, rows) pmin(pmax(predict(fits[[name]], rows), 0), 100)
compound <- function(upper, cuts, rows) {
  ifelse(rows$AC >= cuts[[1]] & rows$BSC >= cuts[[2]], fitted_fat(upper, rows),
         fitted_fat("Linear AC + BSC-D", rows))
}
grid <- expand.grid(BSC = 89:108, AC = (75:94) / 100)[2:1]
scores <- list("Linear AC + BSC-D" = fitted_fat("Linear AC + BSC-D", test), USFF = test$usff_percent)
uppers <- c(CMT = "Exponential AC + BSC-D", CAC = "Exponential AC")
for (name in names(uppers)) {
  rmse <- apply(grid, 1, function(cuts) sqrt(mean((compound(uppers[name], cuts, train) - train$pdff)^2)))
  best <- unlist(grid[max(which(rmse == min(rmse))), ])
  show(name, best, min(rmse))
  scores[[name]] <- compound(uppers[name], best, test)
}

cat("# Test set: r, its interval and p, then ICC and its interval\n")
agreement <- function(name, score, pdff) {
  r <- cor.test(score, pdff)
  icc <- irr::icc(cbind(score, pdff), "twoway", "agreement", "single")
  show(name, r$estimate, r$conf.int, r$p.value, icc$value, icc$lbound, icc$ubound)
}
for (name in names(scores)) agreement(name, scores[[name]], test$pdff)
agreement("CMT, S0-S1", scores$CMT[test$pdff < 15], test$pdff[test$pdff < 15])
agreement("CMT, S2-S3", scores$CMT[test$pdff >= 15], test$pdff[test$pdff >= 15])

cat("# CMT against USFF: bias and limits. CMT's AUROC at 5, 15 and 20\n")
error <- scores$CMT - scores$USFF
show("Bland-Altman", mean(error) + c(0, -1, 1) * qnorm(0.975) * sd(error))
show("AUROC", sapply(c(5, 15, 20), function(cut) {
  mean(sign(outer(scores$CMT[test$pdff >= cut], scores$CMT[test$pdff < cut], "-"))) / 2 + 0.5
}))

cat("# Screening: b, its interval, F, R2 and p; jointly, F, adjusted R2, p, and b and p of AC\n")
for (name in c("AC", "sex")) {
  fit <- lm(reformulate(name, "pdff"), train)
  s <- summary(fit)
  show(name, coef(fit)[2], confint(fit)[2, ], s$fstatistic[1], s$r.squared, coef(s)[2, 4])
}
s <- summary(lm(pdff ~ AC + BSC + age + BMI + sex + stiffness + SLD, train))
f <- s$fstatistic
show("together", f[1], s$adj.r.squared, pf(f[1], f[2], f[3], lower.tail = FALSE), coef(s)[2, c(1, 4)])

cat("# Shrout and Fleiss's table: ICC and its interval\n")
judges <- cbind(c(9, 6, 8, 7, 10, 6), c(2, 1, 4, 1, 5, 2), c(5, 3, 6, 2, 6, 4), c(8, 2, 8, 6, 9, 7))
with(irr::icc(judges, "twoway", "agreement", "single"), show("judges", value, lbound, ubound))
