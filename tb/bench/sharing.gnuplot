# Draws docs/sharing.svg from the blocks that sharing.cpp writes to the file that is its argument.
data = ARG1
set terminal svg size 960,900 font "sans,12" background "white"
set multiplot layout 3,2
set grid ytics
set style fill solid 0.8 noborder
set boxwidth 0.8 relative
set xtics nomirror
set key top horizontal samplen 1

set title "One QP against 256, by their functions' weights"
set ylabel "Gb/s"
set yrange [0:115]
set style histogram rowstacked
plot data index 0 using 2:xtic(1) with histograms title "1 QP", \
     "" index 0 using 3 with histograms title "256 QPs"

set title "64 busy VFs"
set xlabel "VF"
set yrange [0:*]
set xtics auto
set xrange [-1:64]
set offsets 0, 0, 1, 0
plot data index 2 using 0:1 with points pt 6 ps 0.6 lc 2 title "by QP", \
     "" index 1 using 0:1 with points pt 7 ps 0.6 lc 1 title "by function"
unset offsets

unset xlabel
set xtics rotate by -40 noenhanced
set rmargin 11
set title "A victim's part of its fair share"
set ylabel "%"
set yrange [0:140]
set xrange [-0.6:11.6]
plot data index 3 using 0:2:xtic(1) with boxes notitle, 90 lc "black" dt 2 title "target"

set title "What its 99th percentile of latency gains"
set ylabel "times of a 4 KiB packet"
set yrange [0:6.5]
plot data index 3 using 0:3:xtic(1) with boxes notitle, 5 lc "black" dt 2 title "target"

set xtics auto norotate
set rmargin
set xrange [0:*]
set xlabel "µs"
set title "Four senders into one receiver, with DCQCN"
set ylabel "Gb/s"
set yrange [0:50]
plot for [sender = 1:4] data index 5 using 1:(column(2 + sender)) with lines title "".sender

set title "The switch's longest queue in each 100 µs"
set ylabel "kB"
set yrange [0:600]
plot data index 4 using 1:2 with lines lc 2 title "PFC alone", \
     "" index 5 using 1:2 with lines lc 1 title "DCQCN"
