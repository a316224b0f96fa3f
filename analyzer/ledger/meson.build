ledger_sources = files('live.c', 'naming.c', 'recover.c', 'scan.c', 'snapshot.c')
