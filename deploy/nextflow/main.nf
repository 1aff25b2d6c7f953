// Ranks genes for each list in pools/, and tests the top genes for motifs. In the folder of the inputs:
//   nextflow run main.nf -resume
// Each step runs in a folder of its own, and with -resume only those whose inputs have changed run again.

params.expression = 'expression.tsv'
params.pools = 'pools/*.txt'
params.promoters = 'promoters.fa'
params.matrices = 'matrices.jaspar'
params.out = 'results'

process RANK {
    cpus 2
    publishDir "${params.out}/rank", mode: 'copy', overwrite: true

    input:
    path expression
    tuple val(pool), path(known)

    output:
    tuple val(pool), path("${pool}")

    script:
    """
    kgica rank ${expression} --known ${known} --out '${pool}' --workers ${task.cpus}
    """
}

process MOTIFS {
    cpus 2

    input:
    path promoters
    path matrices

    output:
    path 'motifs.zarr'

    script:
    """
    kgica motifs --promoters ${promoters} --matrices ${matrices} --out motifs.zarr --workers ${task.cpus}
    """
}

process ENRICH {
    cpus 2
    publishDir "${params.out}/enrich", mode: 'copy', overwrite: true

    input:
    tuple val(pool), path(ranking, stageAs: 'kgica-ranking')
    path motifs

    output:
    path "${pool}"

    script:
    """
    kgica enrich ${ranking} --motifs ${motifs} --out '${pool}' --workers ${task.cpus}
    """
}

workflow {
    def pools = channel.fromPath(params.pools, checkIfExists: true).map { list -> tuple(list.baseName, list) }
    RANK(file(params.expression, checkIfExists: true), pools)
    MOTIFS(file(params.promoters, checkIfExists: true), file(params.matrices, checkIfExists: true))
    ENRICH(RANK.out, MOTIFS.out)
}
