"""Tickets of a helpdesk that a policy describes: hearing the customer, and posting notes, replies and statements."""
