"""From a health record to a clinician's card: what CDS Hooks does between the request and the answer."""
