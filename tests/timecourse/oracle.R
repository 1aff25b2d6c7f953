# Makes the inputs and expected values of test_oracle.py. From this folder: Rscript oracle.R
# Needs Debian's r-base-core and r-bioc-qvalue.
library(splines)
library(qvalue)
set.seed(1)
save <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)

sheet <- expand.grid(time = c(0, 1, 2.5, 6, 12, 24), donor = c("a", "b", "c"), group = c("control", "treated"))
sheet <- sheet[-c(4, 23), ]
sheet$subject <- paste0(sheet$group, sheet$donor)
sheet <- cbind(sample = sprintf("s%02d", seq_len(nrow(sheet))), sheet)
n <- nrow(sheet)
y <- t(sapply(1:10, function(gene) {
  8 + rnorm(n, sd = 0.3) + rnorm(3)[sheet$donor] + (gene %% 3) * sin(sheet$time / 5) * (sheet$group == "treated")
}))
y[6, 3] <- NA
y[7, sample(n, 9)] <- NA
y[8, sheet$subject == "controlb"] <- NA
y[9, sheet$time == 0] <- NA
y[10, sheet$group == "treated" & sheet$time > 2.5] <- NA
y <- round(y, 3)
colnames(y) <- sheet$sample
genes <- sprintf("g%02d", 1:10)
save(sheet, "sheet.tsv")
save(data.frame(gene = genes, y), "expression.tsv")

expected <- NULL
for (d in c(1, 2, 3, 4)) {
  curve <- ns(sheet$time, df = d)
  # Separate series have their own knots.
  own <- matrix(0, n, 2 * d)
  for (k in 1:2) {
    rows <- as.integer(sheet$group) == k
    own[rows, (k - 1) * d + 1:d] <- ns(sheet$time[rows], df = d)
  }
  models <- list(
    within = c(v ~ 1, v ~ curve),
    within_repeated = c(v ~ subject, v ~ subject + curve),
    series = c(v ~ group, v ~ group + own),
    between = c(v ~ curve, v ~ group * curve),
    between_crossed = c(v ~ donor + curve, v ~ donor + group * curve),
    between_nested = c(v ~ subject + curve, v ~ subject + group * curve)
  )
  for (design in names(models)) for (gene in 1:10) {
    v <- y[gene, ]
    table <- anova(lm(models[[design]][[1]], sheet), lm(models[[design]][[2]], sheet))
    expected <- rbind(expected, data.frame(
      design, dimension = d, gene = genes[gene], F = signif(table$F[2], 12),
      model_df = table$Df[2], residual_df = table$Res.Df[2]
    ))
  }
}
save(expected, "anova.tsv")

q <- NULL
for (share in c(1, 0.8, 0.3)) {
  p <- signif(ifelse(runif(200) < share, runif(200), rbeta(200, 0.3, 6)), 3)
  fit <- qvalue(p)
  q <- rbind(q, data.frame(share, p, q = signif(fit$qvalues, 6), pi0 = signif(fit$pi0, 6)))
}
save(q, "qvalue.tsv")
