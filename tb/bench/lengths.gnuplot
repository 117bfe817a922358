# Draws docs/lengths.svg from the rows that `make bench` writes to the file that is its argument.
set terminal svg size 720,400 font "sans,12" background "white"
set grid
set key bottom right samplen 2
set logscale x 2
set xtics ("64" 64, "256" 256, "1 KiB" 1024, "4 KiB" 4096, "16 KiB" 16384, "64 KiB" 65536)
set xlabel "Bytes in a message"
set ylabel "Gb/s of payload"
set yrange [0:*]
plot ARG1 using 1:2 with lines lc "black" dt 2 title "the wire's limit, for SEND", \
     for [c = 3:5] "" using 1:c with linespoints pt 7 ps 0.5 lc c - 2 \
     title word("WRITE READ SEND", c - 2)
