# Makes the inputs and expected values of test_limma.py. From this folder: Rscript oracle.R
# Needs Debian's r-base-core and r-bioc-limma.
library(limma)
set.seed(1)
save <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)

sheet <- expand.grid(donor = 1:4, drug = c("none", "low", "high"))
sheet <- cbind(sample = sprintf("s%02d", 1:12), sheet, age = c(34, 61, 45, 52, 70, 29, 48, 66, 57, 39, 73, 41))
sheet$batch <- c("a", "a", "a", "b", "a", "b", "a", "b", "b", "b", "b", "a")
save(sheet, "sheet.tsv")

n <- 150
genes <- sprintf("g%03d", 1:n)
signal <- outer(rnorm(n) * (1:n %% 3 == 0), sheet$drug == "high") + matrix(rnorm(4 * n, sd = 0.4), n)[, sheet$donor]
logged <- round(8 + signal + matrix(rnorm(12 * n), n) * 0.3 * sqrt(4 / rchisq(n, 4)), 3)
logged[cbind(sample(n, 60, TRUE), sample(12, 60, TRUE))] <- NA
logged[1, sheet$donor == 2] <- NA
means <- 2^(runif(n, 4, 12) + signal) %*% diag(runif(12, 0.3, 3))
counts <- matrix(rnbinom(12 * n, mu = means, size = 30), n)
colnames(logged) <- colnames(counts) <- sheet$sample
save(cbind(gene = genes, as.data.frame(logged)), "logged.tsv")
save(cbind(gene = genes, as.data.frame(counts)), "counts.tsv")

designs <- list(
  unpaired = list(~drug, "drughigh"),
  paired = list(~ drug + factor(donor), "drughigh"),
  covariate = list(~ drug + age + batch, "drughigh"),
  slope = list(~ age + drug, "age")
)
tables <- list()
for (name in names(designs)) {
  for (input in c("logged", "counts")) {
    terms <- model.matrix(designs[[name]][[1]], sheet)
    fit <- eBayes(lmFit(if (input == "counts") voom(counts, terms) else logged, terms))
    found <- topTable(fit, designs[[name]][[2]], number = Inf, sort.by = "none")[c("logFC", "t", "P.Value", "adj.P.Val")]
    tables[[paste(name, input)]] <- cbind(design = name, input = input, signif(found, 6))
  }
}
save(do.call(rbind, tables), "limma.tsv")

removed <- removeBatchEffect(logged, sheet$batch, covariates = sheet$age, design = model.matrix(~drug, sheet))
save(round(removed[1:30, ], 4), "removed.tsv")
