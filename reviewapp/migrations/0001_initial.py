import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('sealing', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='KeyedRequest',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('fingerprint', models.CharField(max_length=64)),
                ('started_at', models.DateTimeField(db_index=True)),
                ('answer', models.BinaryField(null=True)),
                ('about', models.TextField(default='')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='sealing.workspace')),
            ],
            options={
                'default_permissions': (),
            },
        ),
    ]
