waivers:
  - {module: [OldApp/*, OldLib/1.2], severity: warn, reason: rebuild queued, until: 2027-01-31}
  - {modules: R/4.3.2, check: programs, reason: a helper script is broken, until: 2027-01-31}
