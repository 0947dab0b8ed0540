"""The queue-sorter: groups pending pods, orders the groups, and holds back and wakes rejected ones."""
