ledger_sources = files('live.c', 'recover.c', 'scan.c', 'snapshot.c')
