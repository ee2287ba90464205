/* page_files.S: the files of page/, as strings. */
.section .rodata
.globl report_html, report_style, report_script
report_html:
.incbin "report.html"
.byte 0
report_style:
.incbin "report.css"
.byte 0
report_script:
.incbin "widgets.js"
.incbin "charts.js"
.incbin "sections.js"
.byte 0

.section .note.GNU-stack, "", %progbits
