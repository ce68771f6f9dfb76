class CountedDomain:
    pass
