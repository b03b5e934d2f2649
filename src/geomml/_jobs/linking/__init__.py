"""Find the records that are the same person, firm or product, in two tables or within one."""
