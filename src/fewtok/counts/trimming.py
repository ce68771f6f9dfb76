def trimmed(counts, limit, workers):
    return counts.trimmed(limit, workers.count)
