"""What format version 1 stored, read as today's step records. Every guess about an old record is made here."""
