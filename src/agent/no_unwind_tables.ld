/* The agent cancels no thread and throws nothing, so the libraries' 90 kB of tables are unused. */
SECTIONS { /DISCARD/ : { *.a:*(.eh_frame .gcc_except_table*) } } INSERT BEFORE .eh_frame;
