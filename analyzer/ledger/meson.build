ledger_sources = files('live.c', 'request.c', 'naming.c', 'recover.c', 'scan.c', 'snapshot.c')
