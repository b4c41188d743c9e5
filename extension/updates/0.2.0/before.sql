
-- What only a database of 0.2.0 or earlier needs. The steps that a new one needs too are in extension/unreleased/.

DROP TABLE hevo_internal.key_claims;
